import { useState } from "preact/hooks";
import { download } from "../api/files";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { dollars, number } from "../i18n/format";
import { report } from "../state/alerts";
import { PagedList, useList } from "../state/list";
import { DayChart } from "../ui/DayChart";
import { Icon } from "../ui/Icon";
import { Paged } from "../ui/Paged";
import { Select } from "../ui/Select";
import { Table } from "../ui/Table";
import { nameOf } from "./people";

const PATH = "/admin/usage";
const PERIODS = [7, 30, 90];

export function Spend() {
  const words = t().admin;
  const [days, setDays] = useState("30");
  const spenders = useList(
    () =>
      new PagedList(
        PATH,
        (page: Api["SpendReport"]) => page.users,
        (user) => user.userId,
      ),
    { days, limit: 1_000 },
  );
  const totals = spenders.lastPage.value;
  const periods = Object.fromEntries(
    PERIODS.map((count) => [count, words.lastDays(number(count))]),
  );
  const save = () => download(PATH, "usage.csv", { query: { days, format: "csv" } }).catch(report);
  return (
    <>
      <div class="search">
        <Select compact label={words.period} value={days} options={periods} onChange={setDays} />
        <button type="button" class="button" onClick={save}>
          <Icon name="download" />
          {words.csv}
        </button>
      </div>
      {totals && (
        <section class="card">
          <p class="figure">{dollars(totals.days.reduce((sum, day) => sum + day.costUsd, 0))}</p>
          <DayChart days={totals.days} measure="costUsd" budget={totals.dailyCostUsd} />
        </section>
      )}
      <Paged list={spenders} empty={words.noSpend}>
        {(items) => <ByUser users={items} />}
      </Paged>
    </>
  );
}

function ByUser({ users }: { users: Api["UserSpent"][] }) {
  const { tokens, calls, cost } = t().usage;
  const rows = users
    .toSorted((a, b) => b.costUsd - a.costUsd)
    .map((user) => [nameOf(user), number(user.tokens), number(user.calls), dollars(user.costUsd)]);
  return (
    <Table
      title={t().admin.byUser}
      columns={[t().admin.roles.user, tokens, calls, cost]}
      rows={rows}
    />
  );
}
