import { useState } from "preact/hooks";
import { api } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { dollars, duration, facts, number, time } from "../i18n/format";
import { me, refreshMe } from "../state/session";
import { Choices } from "../ui/Choices";
import { DayChart } from "../ui/DayChart";
import { Loaded, useLoad } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Table } from "../ui/Table";

export function Usage() {
  const words = t().usage;
  const loading = useLoad(
    async () => (await Promise.all([api<Api["UsageReport"]>("/usage"), refreshMe()]))[0],
    [],
  );
  return (
    <Page title={words.title} introduction={words.introduction}>
      <Loaded loading={loading}>
        {({ today, days, byAgent, byModel, recent }) => (
          <>
            <Budget today={today} days={days} />
            {recent.length === 0 ? (
              <p class="empty">{words.none}</p>
            ) : (
              <>
                <Shares
                  title={words.byAgent}
                  kind={words.agent}
                  shares={byAgent}
                  name={agentName}
                />
                <Shares title={words.byModel} kind={words.model} shares={byModel} name={String} />
                <Recent calls={recent} />
              </>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function agentName(agent: string): string {
  const names: Record<string, string> = { ...t().trace.agents, ...t().usage.otherAgents };
  return names[agent] ?? agent;
}

function Budget({ today, days }: Pick<Api["UsageReport"], "today" | "days">) {
  const words = t().usage;
  const [measure, setMeasure] = useState<"tokens" | "costUsd">("tokens");
  if (!me.value) return null;
  const { tokensToday, dailyBudget, costTodayUsd, dailyCostUsd } = me.value.usage;
  const [used, budget, figure] =
    measure === "tokens"
      ? [tokensToday, dailyBudget, words.spent(number(tokensToday), number(dailyBudget))]
      : [costTodayUsd, dailyCostUsd, words.paid(dollars(costTodayUsd), dollars(dailyCostUsd))];
  return (
    <section class="card budget">
      <Choices
        value={measure}
        options={{ tokens: words.tokens, costUsd: words.cost }}
        onChange={setMeasure}
      />
      <p class="figure">{figure}</p>
      <progress max={budget} value={used} aria-label={words.budget} />
      <p class="quiet">{facts(t().shell.ages.today, t().trace.calls(number(today.calls)))}</p>
      <DayChart days={days} measure={measure} budget={budget} />
    </section>
  );
}

interface SharesProps {
  title: string;
  kind: string;
  shares: Record<string, Api["Spent"]>;
  name: (key: string) => string;
}

function Shares({ title, kind, shares, name }: SharesProps) {
  const words = t().usage;
  const sorted = Object.entries(shares).sort(([, a], [, b]) => b.tokens - a.tokens);
  const most = sorted[0]?.[1].tokens || 1;
  const rows = sorted.map(([key, { tokens, calls, costUsd }]) => [
    name(key),
    <span key={key} class="share">
      <progress max={most} value={tokens} aria-label={name(key)} />
      {number(tokens)}
    </span>,
    number(calls),
    dollars(costUsd),
  ]);
  return (
    <Table title={title} columns={[kind, words.tokens, words.calls, words.cost]} rows={rows} />
  );
}

function Recent({ calls }: { calls: Api["ModelCall"][] }) {
  const words = t().usage;
  const rows = calls.map((call) => [
    time(call.createdAt),
    facts(agentName(call.agent), !call.succeeded && t().trace.states.failed),
    call.model,
    number(call.inputTokens + call.outputTokens),
    duration(call.latencyMs),
    dollars(call.costUsd),
  ]);
  const columns = [words.time, words.agent, words.model, words.tokens, words.latency, words.cost];
  return <Table title={words.recent} columns={columns} rows={rows} />;
}
