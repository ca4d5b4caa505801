import type { ComponentProps } from "preact";
import { useId } from "preact/hooks";

type Props = ComponentProps<"input"> & { label: string; name: string; hint?: string };

export function Field({ label, hint, ...rest }: Props) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input id={id} aria-describedby={hint && `${id}-hint`} {...rest} />
      {hint && (
        <small id={`${id}-hint`} class="quiet">
          {hint}
        </small>
      )}
    </div>
  );
}
