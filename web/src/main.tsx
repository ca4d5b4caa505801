import { effect } from "@preact/signals";
import { render } from "preact";
import { language, t } from "./i18n";
import { App } from "./shell/App";
import { theme } from "./state/theme";
import { guardRepeatedInput } from "./ui/repeatedInput";
import "./styles/index.css";

effect(() => {
  const page = document.documentElement;
  page.lang = language.value;
  page.dir = t().direction;
  page.dataset.theme = theme.value;
});

guardRepeatedInput();

const root = document.getElementById("app");
if (root) render(<App />, root);
