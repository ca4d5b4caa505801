import { useEffect } from "preact/hooks";
import { Composer } from "../chat/Composer";
import { draftOf } from "../chat/draft";
import { Messages } from "../chat/Messages";
import { closeThread, openThread } from "../chat/thread";
import { Welcome } from "../chat/Welcome";
import { t } from "../i18n";
import { conversations } from "../state/conversations";
import { conversationId } from "../state/route";
import { service } from "../state/session";

export function Chat() {
  const id = conversationId.value;
  const thread = id ? openThread(id) : undefined;
  const draft = draftOf(id);
  useEffect(() => () => closeThread(thread), [thread]);
  const notice = service.value?.notice;
  return (
    <>
      {thread ? (
        <>
          <h1 class="chat-title clipped">
            <bdi>{conversations.find(id)?.title ?? "Consort"}</bdi>
          </h1>
          <Messages key={thread} thread={thread} />
        </>
      ) : (
        <Welcome draft={draft} />
      )}
      <div class="dock column">
        {thread?.connection.unreachable.value && (
          <p class="note" role="status">
            {t().chat.reconnecting}
          </p>
        )}
        <Composer draft={draft} thread={thread} />
        {notice && (
          <p class="notice" dir="auto">
            {notice}
          </p>
        )}
      </div>
    </>
  );
}
