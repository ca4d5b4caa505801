import { useState } from "preact/hooks";
import { api } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { place } from "../i18n/format";
import { Excerpt } from "../ui/Excerpt";
import { Form } from "../ui/Form";
import { SearchBox } from "../ui/SearchBox";
import { Select } from "../ui/Select";
import { read } from "./Reader";

/** It searches only when told to, since a search by meaning is a paid call. */
export function PassageSearch() {
  const words = t().documents;
  const [query, setQuery] = useState("");
  const [mode, setMode] = useState<Api["SearchMode"]>("hybrid");
  const [found, setFound] = useState<Api["SearchResults"] & { query: string }>();
  const search = async () => {
    if (!query.trim()) return;
    const reply = await api<Api["SearchResults"]>("/documents/search", { query: { query, mode } });
    setFound({ ...reply, query });
  };
  const type = (text: string) => {
    setQuery(text);
    if (!text) setFound(undefined);
  };
  return (
    <Form submit={search}>
      <div class="search">
        <SearchBox label={words.search} value={query} onText={type} />
        <Select compact label={words.mode} value={mode} options={words.modes} onChange={setMode} />
        <button type="submit" class="button">
          {words.find}
        </button>
      </div>
      {found?.results.length === 0 && <p role="status">{words.noResults}</p>}
      {!!found?.results.length && (
        <ul class="rows" aria-label={words.results}>
          {found.results.map((result) => (
            <li key={result}>
              <div>
                <button type="button" class="row-title" onClick={() => read(result)}>
                  <bdi>{result.title}</bdi>
                </button>
                <p class="quiet">{place(result.location)}</p>
                <Excerpt text={result.passage} query={found.query} />
              </div>
            </li>
          ))}
        </ul>
      )}
    </Form>
  );
}
