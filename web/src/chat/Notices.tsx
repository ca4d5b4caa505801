import { t } from "../i18n";
import { Icon } from "../ui/Icon";

/** What an answer had to do without. */
export function Notices({ notices }: { notices: string[] }) {
  if (notices.length === 0) return null;
  return (
    <div class="note notices" role="status" aria-label={t().chat.notices}>
      <Icon name="alert" />
      <div>
        {[...new Set(notices)].map((notice) => (
          <p key={notice} dir="auto">
            {notice}
          </p>
        ))}
      </div>
    </div>
  );
}
