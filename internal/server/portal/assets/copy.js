// Browsers offer the clipboard only over https and on localhost. Elsewhere the buttons stay hidden,
// and a click on a value selects all of it.

/** @param {HTMLButtonElement} button */
function enable(button) {
  const label = [...button.childNodes];
  button.hidden = false;
  button.addEventListener("click", async () => {
    button.textContent = await navigator.clipboard.writeText(button.previousElementSibling?.textContent ?? "").then(
      () => "Copied",
      () => "Not copied",
    );
    setTimeout(() => button.replaceChildren(...label), 2000);
  });
}

if (window.isSecureContext) {
  for (const button of document.querySelectorAll("button")) {
    if (button.hasAttribute("data-copy")) enable(button);
  }
}
