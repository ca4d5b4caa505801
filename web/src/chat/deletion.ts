import { Failure } from "../api/http";
import { t } from "../i18n";
import { report } from "../state/alerts";
import { deleteConversation, onConversationDeleted } from "../state/conversations";
import { conversationId, navigate } from "../state/route";
import { draftOf, openedDraft } from "./draft";

/** The socket may announce a deletion before the request for it is answered. */
const requestedHere = new Set<string>();

export async function deleteWithDraft(id: string) {
  requestedHere.add(id);
  await deleteConversation(id).finally(() => requestedHere.delete(id));
}

onConversationDeleted((id) => {
  // A draft that this tab never opened is left to the tab that deleted its conversation.
  const draft = openedDraft(id);
  if (!draft) return;
  const open = conversationId.peek() === id;
  if (!requestedHere.has(id)) {
    const written = !draft.isEmpty();
    if (written) report(new Failure(t().problems.deletedWithDraft));
    else if (open) report(new Failure(t().problems.deleted));
    if (written || open) draft.moveTo(draftOf());
  }
  draft.discard();
  if (open) navigate("/", { replace: true });
});
