/** Opens the browser's file chooser. */
export function pickFiles(take: (files: File[]) => void, { accept = "", multiple = true } = {}) {
  const input = document.createElement("input");
  Object.assign(input, { type: "file", multiple, accept });
  input.onchange = () => take([...(input.files ?? [])]);
  input.click();
}
