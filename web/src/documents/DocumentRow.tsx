import type { LibraryDocument } from "../api/types";
import { draftOf } from "../chat/draft";
import { t } from "../i18n";
import { date, facts, number, size } from "../i18n/format";
import { navigate } from "../state/route";
import { isAdmin } from "../state/session";
import { confirmFirst } from "../ui/Confirm";
import { Icon } from "../ui/Icon";
import { Menu } from "../ui/Menu";
import { pickFiles } from "../ui/pick";
import { documents, isBeingRead } from "./library";
import { downloadDocument, read } from "./Reader";

interface Props {
  document: LibraryDocument;
  revise: (files: File[]) => void;
}

export function DocumentRow({ document, revise }: Props) {
  const words = t().documents;
  const { id, filename, status, scope, chunkCount, error, warning } = document;
  const replaced = documents.find(document.replaces ?? undefined);
  const ask = () => {
    draftOf().include({ id, filename, kind: "document" });
    navigate("/");
  };
  const remove = () =>
    confirmFirst({
      title: words.confirmDelete,
      detail: words.deleteDetail(filename),
      act: () => documents.delete(id),
    });
  const changeable = scope === "mine" || isAdmin();
  const actions = [
    chunkCount > 0 && { label: words.ask, choose: ask },
    { label: words.download, choose: () => downloadDocument(id, filename) },
    changeable && { label: words.replace, choose: () => pickFiles(revise, { multiple: false }) },
    changeable && { label: t().delete, choose: remove },
  ];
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
        {scope === "team" && <span class="badge">{words.scopes.team}</span>}
        <p class="quiet">
          {facts(
            words.states[status],
            size(document.size),
            chunkCount && words.passages(number(chunkCount)),
            date(document.createdAt),
            replaced && !error && words.replacing(replaced.filename),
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
      <Menu label={t().labelled(t().shell.actions, filename)} items={actions} />
    </li>
  );
}
