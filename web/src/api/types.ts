import type { components } from "./schema";

export type Api = components["schemas"];
export type Conversation = Api["Conversation"];
export type LibraryDocument = Api["Document"];
export type Message = Api["Message"];
export type ServerEvent = Api["ServerEvent"];
export type Source = Api["Source"];
export type EventOf<Type> = Extract<ServerEvent, { type: Type }>;
/** What the user is told of a failure, whether the server or the page found it. */
export type Problem = Pick<Api["Problem"], "message" | "fix">;
