interface Props<Value extends string> {
  label: string;
  value: Value;
  options: Record<Value, string>;
  onChange: (value: Value) => void;
  /** Shows the choice alone, and leaves the label to screen readers and the tooltip. */
  compact?: boolean;
}

export function Select<Value extends string>(props: Props<Value>) {
  const { label, value, options, onChange, compact } = props;
  return (
    <label class={compact ? "picker" : "field"} title={compact ? label : undefined}>
      <span class={compact ? "unseen" : undefined}>{label}</span>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value as Value)}>
        {Object.entries<string>(options).map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}
