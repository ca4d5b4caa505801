import { useEffect } from "preact/hooks";
import { Failure, problemOf } from "../api/http";
import { t } from "../i18n";
import { isOffered, SCREENS, type Screen, SEARCH, screenHere } from "../screens";
import { report } from "../state/alerts";
import { conversations, importConversation } from "../state/conversations";
import { duringGuestMove } from "../state/guestMove";
import { conversationPath, navigate } from "../state/route";
import { isGuest, me } from "../state/session";
import { onWake } from "../state/tabs";
import { IconButton } from "../ui/Button";
import { Icon } from "../ui/Icon";
import { Link } from "../ui/Link";
import { pickFiles } from "../ui/pick";
import { Brand } from "./Brand";
import { ConversationList } from "./ConversationList";

async function importAll(files: File[]) {
  for (const file of files) {
    try {
      navigate(conversationPath((await importConversation(file)).id));
    } catch (error) {
      const { message, fix } = problemOf(error);
      report(new Failure({ message: t().labelled(file.name, message), fix }));
    }
  }
}

function refresh() {
  void conversations.load();
}

export function Sidebar() {
  const words = t().shell;
  useEffect(() => {
    refresh();
    // Another device may have changed the list while this tab was hidden or offline.
    return onWake(refresh);
  }, []);
  useEffect(() => duringGuestMove(me.peek()?.userId ?? "", refresh), []);
  return (
    <nav class="sidebar" aria-label={words.menu}>
      <div class="sidebar-head">
        <Brand />
        <IconButton
          icon="import"
          label={words.import}
          onClick={() => pickFiles(importAll, { accept: ".json" })}
        />
      </div>
      <div class="sidebar-start">
        <Link to="/" class="button new-chat">
          <Icon name="add" />
          {words.newChat}
        </Link>
        <ScreenLink screen={SEARCH} />
      </div>
      <section class="conversations" aria-label={words.conversations}>
        <ConversationList />
      </section>
      <ul class="sidebar-foot">
        {SCREENS.filter((screen) => screen !== SEARCH && isOffered(screen)).map((screen) => (
          <li key={screen.path}>
            <ScreenLink screen={screen} />
          </li>
        ))}
        {isGuest() && (
          <li>
            <Link to="/signup" class="side-link">
              <Icon name="user" />
              {t().signIn.signUp}
            </Link>
          </li>
        )}
      </ul>
    </nav>
  );
}

function ScreenLink({ screen }: { screen: Screen }) {
  const { path, icon, title } = screen;
  return (
    <Link to={path} current={screen === screenHere()} class="side-link">
      <Icon name={icon} />
      {title()}
    </Link>
  );
}
