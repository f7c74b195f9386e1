/** Hands text to the browser as a file to save. */
export function download(name: string, content: string, type: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  // VS Code saves a file only if the click reaches the page.
  document.body.append(link);
  link.click();
  link.remove();
  // The browser reads the data after this call has returned.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
