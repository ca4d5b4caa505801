import { download } from "../api/files";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { Markdown } from "../markdown/Markdown";
import { report } from "../state/alerts";
import { conversations } from "../state/conversations";
import { CopyButton, IconButton } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Trouble } from "../ui/Trouble";
import { askAgain } from "./draft";
import { Notices } from "./Notices";
import type { Run } from "./run";
import { Sources } from "./Sources";
import { Trace } from "./Trace";
import { type MessageProps, Variants } from "./Variants";

interface Props extends MessageProps {
  last: boolean;
  /** The run that is writing this answer now. */
  live?: Run;
}

export function Answer({ message, thread, last, live }: Props) {
  const words = t().chat;
  const { id, runId, content, sources, status, error, reportUrl, notices = [] } = message;
  const runIds = runId ? [...(message.earlierRunIds ?? []), runId] : [];
  const busy = thread.busy.value;
  const ask = (chat: Api["Chat"]) => askAgain(thread, chat).catch(report);
  const saveReport = () => {
    const name = conversations.find(thread.id)?.title ?? "report";
    download(`/reports/${runId}`, `${name}.md`).catch(report);
  };
  const unfinished = status !== "complete" && status !== "failed";
  return (
    <article id={id} class="answer" aria-label="Consort" aria-busy={!!live}>
      {runIds.map((traced, at) => (
        <Trace
          key={traced}
          runId={traced}
          run={live?.id === traced ? live : thread.watched.get(traced)}
          part={runIds.length > 1 ? at + 1 : undefined}
          shownNotices={notices}
        />
      ))}
      <Markdown key={`${id} ${runId}`} text={content} sources={sources} streaming={!!live} />
      <Notices notices={notices} />
      {sources.length > 0 && <Sources sources={sources} />}
      {reportUrl && (
        <button type="button" class="button" onClick={saveReport}>
          <Icon name="download" />
          {words.report}
        </button>
      )}
      {error && status === "failed" && (
        <Trouble
          problem={error}
          retry={last && !busy ? () => ask({ regenerate: id }) : undefined}
        />
      )}
      {unfinished && (
        <p class="ending">
          {words.endings[status]}
          {last && !busy && (
            <button type="button" class="button" onClick={() => ask({ continue: id })}>
              {words.continue}
            </button>
          )}
        </p>
      )}
      <div class="actions">
        {!live && (
          <>
            <Variants message={message} thread={thread} />
            {content && <CopyButton text={content} />}
            <IconButton
              icon="regenerate"
              label={words.regenerate}
              disabled={busy}
              onClick={() => ask({ regenerate: id })}
            />
          </>
        )}
      </div>
    </article>
  );
}
