import { useEffect, useState } from "preact/hooks";
import type { Api } from "../api/types";
import { DocumentRow } from "../documents/DocumentRow";
import { addDocument, documents } from "../documents/library";
import { PassageSearch } from "../documents/PassageSearch";
import { Transfers } from "../documents/transfers";
import { t } from "../i18n";
import { report } from "../state/alerts";
import { isAdmin, isGuest } from "../state/session";
import { AddButton } from "../ui/Button";
import { Choices } from "../ui/Choices";
import { DropZone } from "../ui/DropZone";
import { Page } from "../ui/Page";
import { Paged } from "../ui/Paged";
import { pickFiles } from "../ui/pick";

const transfers = new Transfers();

function send(files: File[], filing: Api["Filing"]) {
  for (const file of files) {
    transfers.track(file, (...sent) => addDocument(...sent, filing)).catch(report);
  }
}

export function Documents() {
  const words = t().documents;
  const [view, setView] = useState<keyof typeof words.scopes>("all");
  useEffect(() => void documents.filter({ scope: view === "all" ? undefined : view }), [view]);
  const scope = view === "team" && isAdmin() ? "team" : "mine";
  const add = (files: File[]) => {
    if (view === "team") setView(scope);
    send(files, { scope });
  };
  const action = (
    <AddButton
      label={scope === "team" ? words.addForTeam : words.add}
      onClick={() => pickFiles(add)}
    />
  );
  return (
    <Page title={words.title} introduction={words.introduction} action={action}>
      {(view !== "all" || !!documents.items.value?.length) && <PassageSearch />}
      {!isGuest() && <Choices value={view} options={words.scopes} onChange={setView} />}
      {transfers.active.value.map((transfer) => (
        <p key={transfer} class="transfer">
          <bdi class="clipped">{transfer.name}</bdi>
          <progress max={100} value={transfer.percent} aria-label={words.uploading} />
        </p>
      ))}
      <Paged list={documents} empty={view === "team" ? words.noneForTeam : words.none}>
        {(items) => (
          <ul class="rows" aria-label={words.title}>
            {items.map((item) => (
              <DocumentRow
                key={item.id}
                document={item}
                revise={(files) => send(files, { scope: item.scope, replaces: item.id })}
              />
            ))}
          </ul>
        )}
      </Paged>
      <DropZone take={add} />
    </Page>
  );
}
