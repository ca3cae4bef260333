from misremember.cli import main

raise SystemExit(main())
