import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  columns: string[];
  rows: ComponentChildren[][];
  /** The page around it already shows the title. */
  bare?: boolean;
}

export function Table({ title, columns, rows, bare }: Props) {
  return (
    <div>
      {!bare && <h2>{title}</h2>}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section class="table figures" tabIndex={0} aria-label={title}>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th key={column}>{column}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, place) => (
              <tr key={place}>
                {columns.map((column, at) => (
                  <td key={column}>{row[at]}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </section>
    </div>
  );
}
