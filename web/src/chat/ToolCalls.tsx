import { t } from "../i18n";
import { Disclosure } from "../ui/Disclosure";
import type { ToolCall } from "./run";

/** The arguments that best say what a call does. */
const TELLING = ["command", "pattern", "path", "thought"];

export function ToolCalls({ calls, running }: { calls: ToolCall[]; running: boolean }) {
  if (calls.length === 0) return null;
  return (
    <ol class="calls" aria-label={t().trace.toolCalls}>
      {calls.map((call) => (
        <Call key={call.id} call={call} running={running} />
      ))}
    </ol>
  );
}

function Call({ call: { tool, result }, running }: { call: ToolCall; running: boolean }) {
  const words = t().trace;
  const names: Record<string, string> = words.tools;
  const summary = (
    <>
      <span class={running && !result ? "working" : undefined}>
        {names[tool.name] ?? tool.name}
      </span>
      <code class="clipped" dir="auto">
        {TELLING.map((name) => asText(tool.arguments[name])).find(Boolean)}
      </code>
      {result?.isError && <span class="wrong">{words.states.failed}</span>}
    </>
  );
  return (
    <li>
      <Disclosure summary={summary}>
        <dl>
          {Object.entries(tool.arguments).map(([name, value]) => (
            <Part key={name} name={name} text={asText(value)} />
          ))}
          {result && <Part name={words.output} text={result.content || words.noOutput} />}
        </dl>
      </Disclosure>
    </li>
  );
}

function Part({ name, text }: { name: string; text: string }) {
  return (
    <>
      <dt>{name}</dt>
      <dd>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
        <pre dir="ltr" tabIndex={0}>
          {text}
        </pre>
      </dd>
    </>
  );
}

/** A model may give any JSON where a tool takes a string. */
function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}
