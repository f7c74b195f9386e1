import type { ComponentChildren } from "preact";
import { useId, useRef, useState } from "preact/hooks";
import { isInOutputFrame } from "./outputFrame";

interface MenuProps {
  class: string;
  label: string;
  title: string;
  /** What the button shows. */
  face: ComponentChildren;
  /** Called only while the menu is open. */
  children(close: () => void, button: HTMLElement): ComponentChildren;
}

/** A button with a panel below it, in the top layer, where no notebook clips it. */
export function Menu(props: MenuProps) {
  const id = useId();
  const [button, menu] = [useRef<HTMLButtonElement>(null), useRef<HTMLDivElement>(null)];
  const [isOpen, setOpen] = useState(false);

  function onToggle({ newState }: ToggleEvent): void {
    const { top = 0, bottom = 0, right = 0 } = button.current?.getBoundingClientRect() ?? {};
    const isLow = bottom > innerHeight * 0.6 && !isInOutputFrame();
    const [above, below] = isLow
      ? ["auto", `${innerHeight - top + 4}px`]
      : [`${bottom + 4}px`, "auto"];
    const margin = document.documentElement.clientWidth - right;
    menu.current?.style.setProperty("inset", `${above} ${margin}px ${below} auto`);
    menu.current?.style.setProperty("max-width", `${right - 4}px`);
    menu.current?.style.setProperty("max-height", `${(isLow ? top : innerHeight - bottom) - 12}px`);
    setOpen(newState === "open");
  }

  return (
    <>
      <button
        ref={button}
        type="button"
        class="menu-button"
        aria-label={props.label}
        title={props.title}
        popovertarget={id}
      >
        {props.face}
      </button>
      <div
        ref={menu}
        id={id}
        class={`menu ${props.class}`}
        popover="auto"
        onBeforeToggle={onToggle}
      >
        {isOpen &&
          button.current &&
          props.children(() => menu.current?.hidePopover(), button.current)}
      </div>
    </>
  );
}
