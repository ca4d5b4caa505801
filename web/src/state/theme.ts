import { stored } from "./storage";

export const theme = stored<"system" | "light" | "dark">("theme", "system");
