interface Props<Value extends string> {
  value: Value;
  options: Record<Value, string>;
  onChange: (value: Value) => void;
}

/** A row of buttons of which one is pressed. */
export function Choices<Value extends string>({ value, options, onChange }: Props<Value>) {
  return (
    <div class="tabs">
      {(Object.keys(options) as Value[]).map((name) => (
        <button
          key={name}
          type="button"
          aria-pressed={name === value}
          onClick={() => onChange(name)}
        >
          {options[name]}
        </button>
      ))}
    </div>
  );
}
