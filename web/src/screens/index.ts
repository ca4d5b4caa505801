import type { ComponentType } from "preact";
import { t } from "../i18n";
import type { IconName } from "../ui/Icon";
import { Documents } from "./Documents";
import { Settings } from "./Settings";
import { Usage } from "./Usage";

interface Screen {
  path: string;
  icon: IconName;
  title: () => string;
  View: ComponentType;
}

/** The screens besides the chat. An entry here gives one its route and its link in the sidebar. */
export const SCREENS: Screen[] = [
  { path: "/documents", icon: "document", title: () => t().documents.title, View: Documents },
  { path: "/usage", icon: "usage", title: () => t().usage.title, View: Usage },
  { path: "/settings", icon: "settings", title: () => t().settings.title, View: Settings },
];
