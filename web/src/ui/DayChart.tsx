import { useState } from "preact/hooks";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { dollars, facts, number, utcDay } from "../i18n/format";

interface Props {
  days: Api["DaySpent"][];
  measure: "tokens" | "costUsd";
  /** The most that a day may use. */
  budget: number;
}

/** A bar for each day, under a line at the budget. */
export function DayChart({ days, measure, budget }: Props) {
  const [pointed, setPointed] = useState<Api["DaySpent"]>();
  const format = measure === "tokens" ? number : dollars;
  const top = Math.max(budget, ...days.map((day) => day[measure])) || 1;
  const height = (value: number) => ({ "--height": `${(100 * value) / top}%` });
  const describe = (day: Api["DaySpent"]) => facts(utcDay(day.day), format(day[measure]));
  const [first, told] = [days[0], pointed ?? days.at(-1)];
  return (
    <figure class="chart">
      <div class="plot">
        <p class="ceiling" style={height(budget)}>
          {t().labelled(t().usage.budget, format(budget))}
        </p>
        <ol aria-label={t().usage.byDay} onPointerLeave={() => setPointed(undefined)}>
          {days.map((day) => (
            <li
              key={day.day}
              class={day[measure] === 0 ? undefined : day[measure] < budget ? "spent" : "spent all"}
              style={height(day[measure])}
              onPointerEnter={() => setPointed(day)}
            >
              <span class="unseen">{describe(day)}</span>
            </li>
          ))}
        </ol>
      </div>
      <figcaption>
        <span>{first && utcDay(first.day)}</span>
        <strong>{told && describe(told)}</strong>
      </figcaption>
    </figure>
  );
}
