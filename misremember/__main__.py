from misremember.cli import program

raise SystemExit(program())
