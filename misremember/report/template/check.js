// Filters the conversations. Without this script, the page shows them all.
for (const form of document.querySelectorAll("form.filters")) {
  const section = form.closest("section");
  const conversations = [...section.querySelectorAll("details[data-kind]")];

  const matches = (conversation) => {
    const { result, test, kind, words } = Object.fromEntries(new FormData(form));
    const hasAnswer = JSON.parse(conversation.dataset.results).some(
      ([itsTest, itsResult]) => (!test || test === itsTest) && (!result || result === itsResult),
    );
    return (hasAnswer || !(test || result))
      && (!kind || kind === conversation.dataset.kind)
      && conversation.textContent.toLowerCase().includes(words.trim().toLowerCase());
  };

  const filter = () => {
    for (const conversation of conversations) conversation.hidden = !matches(conversation);
    const shown = conversations.filter((conversation) => !conversation.hidden).length;
    section.querySelector("[role=status]").textContent = `Showing ${shown} of ${conversations.length}.`;
  };

  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  filter();
}
