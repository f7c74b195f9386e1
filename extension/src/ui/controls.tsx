/** Inputs. Each takes a `label`, which names it for screen readers and for tests. */
import { classes } from "./blocks";
import { Icon, type IconName } from "./Icon";
import { useElementCache } from "./useElementCache";

export interface Option<T> {
  value: T;
  label: string;
  title?: string;
  /** Shown beside the label of a segment. The title says it too. */
  note?: string;
}

interface ChoiceProps<T> {
  label: string;
  options: readonly Option<T>[];
  value: T | undefined;
  onChange(value: T): void;
}

/** One of a few choices, all in view. With `steps`, they read as the stages of a pipeline. */
export function Segmented<T>(props: ChoiceProps<T> & { steps?: boolean }) {
  return (
    <fieldset class={classes("segmented", props.steps && "steps")} aria-label={props.label}>
      {props.options.map((option) => (
        <button
          type="button"
          title={option.title}
          aria-pressed={option.value === props.value}
          onClick={() => props.onChange(option.value)}
        >
          {option.label}
          {option.note && <small aria-hidden="true">{option.note}</small>}
        </button>
      ))}
    </fieldset>
  );
}

/** One of many choices. `placeholder` shows while none is chosen. */
export function Dropdown<T>(props: ChoiceProps<T> & { placeholder?: string }) {
  const keep = useElementCache([]);
  const chosen = props.options.findIndex((option) => option.value === props.value);
  return (
    <select
      class="dropdown"
      aria-label={props.label}
      title={props.options[chosen]?.title}
      value={String(chosen)}
      onChange={(event) => {
        const option = props.options[Number(event.currentTarget.value)];
        if (option) props.onChange(option.value);
      }}
    >
      {props.placeholder !== undefined && (
        <option value="-1" hidden>
          {props.placeholder}
        </option>
      )}
      {props.options.map(({ label }, at) =>
        keep(at, label, () => <option value={String(at)}>{label}</option>),
      )}
    </select>
  );
}

interface CheckboxProps {
  label: string;
  title?: string;
  value: boolean;
  onChange(on: boolean): void;
}

export function Checkbox(props: CheckboxProps) {
  return (
    <label class="checkbox" title={props.title}>
      <input type="checkbox" checked={props.value} onChange={() => props.onChange(!props.value)} />
      {props.label}
    </label>
  );
}

interface SearchProps {
  label: string;
  value: string;
  onChange(text: string): void;
  /** Enter goes to the next match, and Shift+Enter to the one before. */
  onStep?(by: 1 | -1): void;
}

export function SearchBox({ label, value, onChange, onStep }: SearchProps) {
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Escape" && value) {
      event.preventDefault();
      onChange("");
    }
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey) return;
    event.stopPropagation(); // Anywhere else, Shift+Enter runs the cell.
    onStep?.(event.shiftKey ? -1 : 1);
  }
  return (
    <input
      type="search"
      class="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
      onKeyDown={onKeyDown}
    />
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  /** It has nothing to do for now. Unlike a disabled button, it keeps the focus. */
  isIdle?: boolean;
  onClick(): void;
}

export function IconButton({ icon, label, isIdle, onClick }: IconButtonProps) {
  return (
    <button
      type="button"
      class="icon-button"
      aria-label={label}
      aria-disabled={isIdle}
      title={label}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}
