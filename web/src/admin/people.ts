import { api, type Options } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { PagedList, useList } from "../state/list";
import { isAdminToken } from "../state/session";

export type UserList = PagedList<Api["User"], Api["UserList"]>;

export function useUsers(query: Options["query"]): UserList {
  return useList(
    () =>
      new PagedList(
        "/admin/users",
        (page: Api["UserList"]) => page.users,
        (user) => user.userId,
      ),
    query,
  );
}

export async function changeUser(users: UserList, userId: string, body: Api["UserPatch"]) {
  const path = `/admin/users/${userId}`;
  users.put((await api<Api["UserResponse"]>(path, { method: "PATCH", body })).user);
}

/** Guests, and users who have only a key, go by their id. */
export function nameOf({ userId, name }: { userId?: string | null; name?: string | null }): string {
  if (userId && isAdminToken(userId)) return t().admin.token;
  return userId === "_team" ? t().documents.scopes.team : (name ?? userId ?? "");
}
