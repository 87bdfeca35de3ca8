// A paste that is too long for the server to hand back is stopped here, so that it stays in its field.

/** How many bytes a field may take as it is sent. An address has less room than a body: see maxForm. */
const room = { get: 4 * 1024, post: 64 * 1024 };

document.addEventListener("input", ({ target: field }) => {
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return;
  const sent = new URLSearchParams({ "": field.value }).toString();
  const fits = sent.length <= (field.form?.method === "post" ? room.post : room.get);
  field.setCustomValidity(
    fits ? "" : `This has ${field.value.length.toLocaleString("en")} characters, which is far too long. Shorten it.`,
  );
});
