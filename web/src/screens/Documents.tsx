import { useEffect, useState } from "preact/hooks";
import { api } from "../api/http";
import type { Api, LibraryDocument } from "../api/types";
import { addDocument, documents, isBeingRead } from "../documents/library";
import { downloadDocument, read } from "../documents/Reader";
import { Transfers } from "../documents/transfers";
import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { date, facts, number, place, size } from "../i18n/format";
import { report } from "../state/alerts";
import { IconButton } from "../ui/Button";
import { confirmFirst } from "../ui/Confirm";
import { DropZone } from "../ui/DropZone";
import { Form } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { Page } from "../ui/Page";
import { Paged } from "../ui/Paged";
import { pickFiles } from "../ui/pick";

const transfers = new Transfers();

function add(files: File[]) {
  for (const file of files) transfers.track(file, addDocument).catch(report);
}

export function Documents() {
  const words = t().documents;
  useEffect(() => void documents.load(), []);
  const action = (
    <button type="button" class="button primary" onClick={() => pickFiles(add)}>
      <Icon name="add" />
      {words.add}
    </button>
  );
  return (
    <Page title={words.title} introduction={words.introduction} action={action}>
      {!!documents.items.value?.length && <Search />}
      {transfers.active.value.map((transfer) => (
        <p key={transfer} class="transfer">
          <bdi class="clipped">{transfer.name}</bdi>
          <progress max={100} value={transfer.percent} aria-label={words.uploading} />
        </p>
      ))}
      <Paged list={documents} empty={words.none}>
        {(items) => (
          <ul class="rows" aria-label={words.title}>
            {items.map((item) => (
              <Row key={item.id} document={item} />
            ))}
          </ul>
        )}
      </Paged>
      <DropZone take={add} />
    </Page>
  );
}

function Row({ document }: { document: LibraryDocument }) {
  const words = t().documents;
  const { id, filename, status, chunkCount, error, warning } = document;
  const remove = () =>
    confirmFirst({
      title: words.confirmDelete,
      detail: words.deleteDetail(filename),
      act: () => documents.delete(id),
    });
  return (
    <li>
      <Icon name={error ? "alert" : "document"} />
      <div>
        <button
          type="button"
          class="row-title"
          disabled={chunkCount === 0}
          onClick={() => read({ documentId: id, title: filename })}
        >
          <bdi>{filename}</bdi>
        </button>
        <p class="quiet">
          {facts(
            words.states[status],
            size(document.size),
            chunkCount && words.passages(number(chunkCount)),
            date(document.createdAt),
          )}
        </p>
        {isBeingRead(document) && (
          <progress max={100} value={document.progress} aria-label={words.states.processing} />
        )}
        {(error || warning) && (
          <p class={error ? "wrong" : "caution"}>
            <bdi>{error ?? warning}</bdi>
          </p>
        )}
      </div>
      <IconButton
        icon="download"
        label={t().labelled(words.download, filename)}
        onClick={() => downloadDocument(id, filename)}
      />
      <IconButton icon="delete" label={t().labelled(t().delete, filename)} onClick={remove} />
    </li>
  );
}

function Search() {
  const words = t().documents;
  const [results, setResults] = useState<Api["SearchResult"][]>();
  const search = async (query: string) =>
    setResults(
      (await api<Api["SearchResults"]>("/documents/search", { query: { query } })).results,
    );
  return (
    <Form submit={(field) => search(field("query"))}>
      <div class="search">
        <input
          type="search"
          name="query"
          required
          aria-label={words.search}
          placeholder={words.search}
          onInput={(event) => event.currentTarget.value || setResults(undefined)}
        />
        <button type="submit" class="button">
          {words.find}
        </button>
      </div>
      {results?.length === 0 && <p role="status">{words.noResults}</p>}
      {!!results?.length && (
        <ul class="rows" aria-label={words.results}>
          {results.map((result) => (
            <li key={result}>
              <div>
                <button type="button" class="row-title" onClick={() => read(result)}>
                  <bdi>{result.title}</bdi>
                </button>
                <p class="quiet">{place(result.location)}</p>
                <p class="excerpt" dir={direction(result.passage)}>
                  {result.passage}
                </p>
              </div>
            </li>
          ))}
        </ul>
      )}
    </Form>
  );
}
