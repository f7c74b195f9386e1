/** Follows the host's choice of light or dark, and the system's where the host states none. */

function isStatedDark(): boolean | undefined {
  const { jpThemeLight, vscodeThemeKind, theme: marimo } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  // VS Code's plain "high contrast" is dark.
  if (vscodeThemeKind) return !vscodeThemeKind.includes("light");
  const named = marimo ?? document.documentElement.getAttribute("theme"); // The second is Colab's.
  return named === "dark" || named === "light" ? named === "dark" : undefined;
}

export function followTheme(root: HTMLElement, until: AbortSignal): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  function apply(): void {
    const { vscodeThemeKind = "" } = document.body.dataset;
    root.classList.toggle("dark", isStatedDark() ?? system.matches);
    root.classList.toggle("high-contrast", vscodeThemeKind.includes("high-contrast"));
  }
  const observer = new MutationObserver(apply);
  observer.observe(document.body, {
    attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind", "data-theme"],
  });
  observer.observe(document.documentElement, { attributeFilter: ["theme"] });
  until.addEventListener("abort", () => observer.disconnect());
  system.addEventListener("change", apply, { signal: until });
  apply();
}
