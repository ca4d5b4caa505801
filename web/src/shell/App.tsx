import type { Problem } from "../api/types";
import { t } from "../i18n";
import { alerts, dismiss } from "../state/alerts";
import { path } from "../state/route";
import { departure, GATES, isSignedIn, restart, startSession } from "../state/session";
import { IconButton } from "../ui/Button";
import { Confirm } from "../ui/Confirm";
import { Loaded, useLoad, Waiting } from "../ui/Loaded";
import { lazy } from "../ui/lazy";
import { Secret } from "../ui/Secret";
import { Trouble } from "../ui/Trouble";
import { Gate } from "./Gate";
import { Shell } from "./Shell";

const SignIn = lazy(async () => (await import("../screens/SignIn")).SignIn);

export function App() {
  const starting = useLoad(() => startSession().then(() => true), []);
  if (departure.value) return <Departed problem={departure.value.problem} />;
  if (!starting.value) {
    return (
      <Gate>
        <Loaded loading={starting}>{() => null}</Loaded>
      </Gate>
    );
  }
  return (
    <>
      {isSignedIn() && !GATES.includes(path.value) ? <Shell /> : <SignIn />}
      <Confirm />
      <Secret />
      <Alerts />
    </>
  );
}

function Departed({ problem }: { problem?: Problem }) {
  return (
    <Gate>
      {problem ? (
        <>
          <Trouble problem={problem} />
          <button type="button" class="button" onClick={() => restart()}>
            {t().signIn.title}
          </button>
        </>
      ) : (
        <Waiting />
      )}
    </Gate>
  );
}

function Alerts() {
  if (alerts.value.length === 0) return null;
  return (
    // As a popover it is drawn over an open dialog, where the failed action may have begun.
    <div
      class="alerts"
      popover="manual"
      ref={(box) => queueMicrotask(() => box?.isConnected && box.showPopover())}
    >
      {alerts.value.map((problem) => (
        <Trouble key={problem.message} problem={problem}>
          <IconButton icon="close" label={t().dismiss} onClick={() => dismiss(problem)} />
        </Trouble>
      ))}
    </div>
  );
}
