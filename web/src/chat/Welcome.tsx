import { t } from "../i18n";
import { service } from "../state/session";
import { COMPOSER_ID } from "./Composer";
import type { Draft } from "./draft";

export function Welcome({ draft }: { draft: Draft }) {
  const words = t().chat;
  const { research, documents, ...others } = words.examples;
  const examples = [
    documents,
    ...(service.value?.webSearch ? [research] : []),
    ...Object.values(others),
  ];
  const take = (text: string) => {
    draft.change({ text });
    document.getElementById(COMPOSER_ID)?.focus();
  };
  return (
    <div class="scroller">
      <div class="welcome column">
        <h1>{words.welcome}</h1>
        <p class="quiet">{words.introduction}</p>
        <ul>
          {examples.map(({ title, text }) => (
            <li key={title}>
              <button type="button" onClick={() => take(text)}>
                <strong>{title}</strong>
                <span class="quiet">{text}</span>
              </button>
            </li>
          ))}
        </ul>
      </div>
    </div>
  );
}
