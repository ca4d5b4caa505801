import type { Ref } from "preact";
import { direction } from "../i18n/direction";

interface Props {
  label: string;
  value: string;
  onText: (text: string) => void;
  box?: Ref<HTMLInputElement>;
}

export function SearchBox({ label, value, onText, box }: Props) {
  return (
    <input
      ref={box}
      type="search"
      dir={direction(value)}
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onText(event.currentTarget.value)}
    />
  );
}
