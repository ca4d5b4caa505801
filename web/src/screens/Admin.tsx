import { AllKeys } from "../admin/AllKeys";
import { Audit } from "../admin/Audit";
import { Config } from "../admin/Config";
import { Health } from "../admin/Health";
import { Invites } from "../admin/Invites";
import { Spend } from "../admin/Spend";
import { Users } from "../admin/Users";
import { t } from "../i18n";
import { path } from "../state/route";
import { Link } from "../ui/Link";
import { Page } from "../ui/Page";

const PARTS = {
  users: Users,
  invites: Invites,
  keys: AllKeys,
  spend: Spend,
  config: Config,
  health: Health,
  audit: Audit,
};
const NAMES = Object.keys(PARTS) as (keyof typeof PARTS)[];

export function Admin() {
  const words = t().admin;
  const shown = NAMES.find((name) => path.value === `/admin/${name}`) ?? "users";
  const Part = PARTS[shown];
  return (
    <Page title={words.title}>
      <nav class="tabs" aria-label={words.title}>
        {NAMES.map((name) => (
          <Link key={name} to={`/admin/${name}`} current={name === shown}>
            {words.parts[name]}
          </Link>
        ))}
      </nav>
      <Part />
    </Page>
  );
}
