import type { ComponentType } from "preact";
import { t } from "../i18n";
import { path } from "../state/route";
import { isAdmin } from "../state/session";
import type { IconName } from "../ui/Icon";
import { lazy } from "../ui/lazy";

export interface Screen {
  path: string;
  icon: IconName;
  title: () => string;
  View: ComponentType;
  forAdmins?: boolean;
}

export const SEARCH: Screen = {
  path: "/search",
  icon: "search",
  title: () => t().search.title,
  View: lazy(async () => (await import("./Search")).Search),
};

/** The screens besides the chat. An entry here gives one its route and its link in the sidebar. */
export const SCREENS: Screen[] = [
  SEARCH,
  {
    path: "/documents",
    icon: "document",
    title: () => t().documents.title,
    View: lazy(async () => (await import("./Documents")).Documents),
  },
  {
    path: "/memory",
    icon: "memory",
    title: () => t().memory.title,
    View: lazy(async () => (await import("./Memory")).Memory),
  },
  {
    path: "/usage",
    icon: "usage",
    title: () => t().usage.title,
    View: lazy(async () => (await import("./Usage")).Usage),
  },
  {
    path: "/settings",
    icon: "settings",
    title: () => t().settings.title,
    View: lazy(async () => (await import("./Settings")).Settings),
  },
  {
    path: "/admin",
    icon: "shield",
    title: () => t().admin.title,
    View: lazy(async () => (await import("./Admin")).Admin),
    forAdmins: true,
  },
];

export function isOffered({ forAdmins }: Screen): boolean {
  return !forAdmins || isAdmin();
}

/** The screen that the address names, by its first part. */
export function screenHere(): Screen | undefined {
  return SCREENS.find(
    (screen) => `${path.value}/`.startsWith(`${screen.path}/`) && isOffered(screen),
  );
}
