import { signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { api } from "../api/http";
import type { Api } from "../api/types";
import { Sources } from "../chat/Sources";
import { t } from "../i18n";
import { Markdown } from "../markdown/Markdown";
import { conversationPath } from "../state/route";
import { Card } from "../ui/Card";
import { Excerpt } from "../ui/Excerpt";
import { Form } from "../ui/Form";
import { Link } from "../ui/Link";
import { Loaded, useLoad } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { SearchBox } from "../ui/SearchBox";
import { useSettled } from "../ui/settled";

// These outlast the screen, so that Back returns to an answer without paying for it again.
const typed = signal("");
const asked = signal<{ question: string; reply?: Api["HistoryAnswer"] } | null>(null);

async function ask() {
  const question = typed.peek().trim();
  if (!question) return;
  asked.value = { question };
  try {
    const body = { query: question };
    asked.value = { question, reply: await api("/search-ai", { method: "POST", body }) };
  } catch (error) {
    asked.value = null;
    throw error;
  }
}

export function Search() {
  const words = t().search;
  const box = useRef<HTMLInputElement>(null);
  const query = useSettled(typed.value);
  useLayoutEffect(() => box.current?.focus(), []);
  const type = (text: string) => {
    typed.value = text;
    if (!text) asked.value = null;
  };
  return (
    <Page title={words.title} introduction={words.introduction}>
      <Form submit={ask}>
        <div class="search">
          <SearchBox box={box} label={words.box} value={typed.value} onText={type} />
          <button type="submit" class="button primary">
            {words.ask}
          </button>
        </div>
      </Form>
      {asked.value && (
        <Card title={asked.value.question}>
          <Loaded loading={{ value: asked.value.reply, retry: ask }}>
            {({ answer, sources }) => (
              <>
                <Markdown text={answer} sources={sources} streaming={false} />
                {sources.length > 0 && <Sources sources={sources} />}
              </>
            )}
          </Loaded>
        </Card>
      )}
      {query && <Results query={query} />}
    </Page>
  );
}

function Results({ query }: { query: string }) {
  const words = t().search;
  const loading = useLoad(
    () => api<Api["HistoryResults"]>("/search", { query: { query } }),
    [query],
  );
  return (
    <Loaded loading={loading}>
      {({ results }) =>
        results.length === 0 ? (
          <p class="empty" role="status">
            {words.none}
          </p>
        ) : (
          <ul class="rows" aria-label={words.results}>
            {results.map(({ conversationId, messageId, title, snippet }) => (
              <li key={`${conversationId} ${messageId}`}>
                <div>
                  <Link to={conversationPath(conversationId, messageId)} class="row-title">
                    <bdi>{title}</bdi>
                  </Link>
                  {messageId && <Excerpt text={snippet} query={query} />}
                </div>
              </li>
            ))}
          </ul>
        )
      }
    </Loaded>
  );
}
