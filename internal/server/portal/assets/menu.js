// The project switcher and a token's revocation open without a script. This lets Escape, or a click elsewhere, close them.

const opened = () =>
  [...document.querySelectorAll("details")].filter((menu) => menu.open && menu.matches(".switcher, .confirm"));

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  for (const menu of opened()) {
    menu.open = false;
    menu.querySelector("summary")?.focus();
  }
});

document.addEventListener("click", (event) => {
  for (const menu of opened()) {
    if (!event.composedPath().includes(menu)) menu.open = false;
  }
});
