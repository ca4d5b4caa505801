import { t } from "../i18n";
import { facts, number } from "../i18n/format";
import { IconButton } from "../ui/Button";
import {
  isPending,
  rateLimited,
  removeUploads,
  retryUploads,
  type Upload,
  uploadsOf,
} from "./queue";

/** The files of one owner that are on their way, or that failed. */
export function UploadList({ owner, id }: { owner: object; id?: string }) {
  const words = t().uploads;
  const all = uploadsOf(owner);
  if (all.length === 0) return null;
  const pending = all.filter(isPending);
  const failed = all.filter((upload) => !isPending(upload));
  return (
    <div id={id} class="uploads">
      <div class="uploads-summary">
        <p role="status">
          {facts(
            pending.length && words.pending(number(pending.length)),
            failed.length && words.failed(number(failed.length)),
          )}
        </p>
        {pending.length > 1 && (
          <button type="button" class="button" onClick={() => removeUploads(pending)}>
            {words.cancelAll}
          </button>
        )}
        {failed.length > 1 && (
          <>
            <button type="button" class="button" onClick={() => retryUploads(failed)}>
              {words.retryAll}
            </button>
            <button type="button" class="button" onClick={() => removeUploads(failed)}>
              {words.dismissAll}
            </button>
          </>
        )}
      </div>
      {pending.length > 0 && rateLimited.value && (
        <p class="note" role="status">
          {words.rateLimited}
        </p>
      )}
      <ul aria-label={words.title}>
        {[...failed, ...pending].map((upload) => (
          <Row key={upload} upload={upload} />
        ))}
      </ul>
    </div>
  );
}

function Row({ upload }: { upload: Upload }) {
  const { name, percent } = upload;
  const status = upload.status.value;
  const failed = status.state === "failed";
  return (
    <li class={failed ? "failed" : undefined}>
      <div>
        <p class="clipped">
          <bdi>{name}</bdi>
        </p>
        {failed && (
          <p role="alert">
            <bdi>
              <span class="wrong">{status.problem.message}</span> {status.problem.fix}
            </bdi>
          </p>
        )}
      </div>
      {status.state === "queued" && <span class="quiet">{t().documents.states.queued}</span>}
      {status.state === "sending" && (
        <progress max={100} value={percent} aria-label={t().documents.uploading} />
      )}
      {failed && (
        <IconButton
          icon="regenerate"
          label={t().labelled(t().retry, name)}
          onClick={() => retryUploads([upload])}
        />
      )}
      <IconButton
        icon="close"
        label={t().labelled(failed ? t().dismiss : t().cancel, name)}
        onClick={() => removeUploads([upload])}
      />
    </li>
  );
}
