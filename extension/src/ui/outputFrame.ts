/** VS Code and Colab draw outputs in a frame of their own, which is as tall as what it holds. */

/** About what a browser's and an editor's own bars take of the window. */
const BARS_HEIGHT = 120;

/** There the explorer cannot fill the window, and knows nothing of the window's height. */
export function isInOutputFrame(): boolean {
  return "vscodeThemeKind" in document.body.dataset || "colab" in Object(Object(globalThis).google);
}

function scrollsBy(target: EventTarget, { deltaX, deltaY }: WheelEvent): boolean {
  if (!(target instanceof Element)) return false;
  const { overflowX, overflowY } = getComputedStyle(target);
  const [overflow, delta, at, end] =
    Math.abs(deltaX) > Math.abs(deltaY)
      ? [overflowX, deltaX, target.scrollLeft, target.scrollWidth - target.clientWidth]
      : [overflowY, deltaY, target.scrollTop, target.scrollHeight - target.clientHeight];
  return ["auto", "scroll"].includes(overflow) && (delta < 0 ? at > 0 : at < end - 1);
}

export function fitOutputFrame(host: HTMLElement, until: AbortSignal): void {
  if (outerHeight) host.style.setProperty("--window-height", `${outerHeight - BARS_HEIGHT}px`);
  // VS Code sees no scroller inside a shadow root, and would scroll the notebook along with it.
  function onWheel(event: WheelEvent): void {
    const path = event.composedPath();
    const inside = path.slice(0, path.indexOf(host));
    if (inside.some((target) => scrollsBy(target, event))) event.stopPropagation();
  }
  host.addEventListener("wheel", onWheel, { passive: true, signal: until });
}
