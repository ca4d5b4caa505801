import { useState } from "preact/hooks";
import { t } from "../i18n";
import { Paged } from "../ui/Paged";
import { SearchBox } from "../ui/SearchBox";
import { useSettled } from "../ui/settled";
import { useUsers } from "./people";
import { UserRow } from "./UserRow";

export function Users() {
  const words = t().admin;
  const [typed, setTyped] = useState("");
  const users = useUsers({ username: useSettled(typed) || undefined });
  return (
    <>
      <SearchBox label={words.findUser} value={typed} onText={setTyped} />
      <Paged list={users} empty={words.noUser}>
        {(items) => (
          <ul class="rows" aria-label={words.parts.users}>
            {items.map((user) => (
              <UserRow key={user.userId} user={user} users={users} />
            ))}
          </ul>
        )}
      </Paged>
    </>
  );
}
