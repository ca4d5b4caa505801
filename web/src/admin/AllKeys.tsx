import { Keys } from "../account/Keys";
import { t } from "../i18n";
import { nameOf, useUsers } from "./people";

/** The most that one page of a list holds. */
const MOST = 1_000;

export function AllKeys() {
  const words = t().admin;
  const users = useUsers({ limit: MOST });
  const field = (
    <label class="field">
      {words.owner}
      <select name="userId">
        <option value="">{words.newUser}</option>
        {users.items.value
          ?.filter(({ kind }) => kind === "user")
          .map((user) => (
            <option key={user.userId} value={user.userId}>
              {nameOf(user)}
            </option>
          ))}
      </select>
    </label>
  );
  return (
    <Keys
      path="/admin/keys"
      owners={{ field, nameOf: (userId) => nameOf(users.find(userId) ?? { userId }) }}
    />
  );
}
