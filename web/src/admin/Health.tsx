import { useState } from "preact/hooks";
import { api } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { facts, moment, number } from "../i18n/format";
import { byId, PagedList, useList } from "../state/list";
import { Card } from "../ui/Card";
import { Form, Submit } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { Paged } from "../ui/Paged";

/** The status of a report that names a failed check. */
const DEGRADED = 503;

export function Health() {
  return (
    <>
      <Checks />
      <DeadLetters />
    </>
  );
}

function Checks() {
  const words = t().admin;
  const [health, setHealth] = useState<Api["Health"]>();
  const [checking, setChecking] = useState(false);
  const check = () => {
    setChecking(true);
    return api<Api["Health"]>("/health", { query: { deep: 1 }, tolerate: DEGRADED })
      .then(setHealth)
      .finally(() => setChecking(false));
  };
  const names: Record<string, string> = words.checks;
  return (
    <Card title={words.checkup} hint={words.checkupHint}>
      {health && (
        <ul class="rows" aria-label={words.checkup}>
          {Object.entries(health.checks).map(([name, { ok, detail, fix }]) => (
            <li key={name}>
              <Icon name={ok ? "check" : "alert"} />
              <div>
                <p class="row-text">{names[name] ?? name}</p>
                <p class={ok ? "quiet" : "wrong"}>
                  <bdi>{detail}</bdi>
                </p>
                {fix && <bdi>{fix}</bdi>}
              </div>
            </li>
          ))}
        </ul>
      )}
      <Form submit={check}>
        <Submit
          plain
          label={words.check}
          outcome={checking ? t().loading : !!health && words.statuses[health.status]}
        />
      </Form>
    </Card>
  );
}

function DeadLetters() {
  const words = t().admin;
  const letters = useList(
    () =>
      new PagedList("/admin/dead-letters", (page: Api["DeadLetterList"]) => page.deadLetters, byId),
  );
  return (
    <Card title={words.deadLetters} hint={words.deadLettersHint}>
      <Paged list={letters} empty={words.noDeadLetters}>
        {(items) => (
          <ul class="rows" aria-label={words.deadLetters}>
            {items.map(({ id, error, queue, attempts, createdAt, userId, traceId }) => (
              <li key={id}>
                <Icon name="alert" />
                <div>
                  <bdi class="row-text">{error}</bdi>
                  <p class="quiet">
                    {facts(moment(createdAt), queue, t().trace.attempt(number(attempts)))}
                  </p>
                  <p class="quiet">
                    {facts(
                      t().labelled(words.roles.user, userId),
                      t().labelled(t().trace.id, traceId),
                    )}
                  </p>
                </div>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
