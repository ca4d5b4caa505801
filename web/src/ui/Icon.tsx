const PATHS = {
  add: "M12 5v14M5 12h14",
  alert: "M12 4 3 20h18zM12 10v4M12 17v.1",
  attach: "M9 8v8a3 3 0 0 0 6 0V7a4.5 4.5 0 0 0-9 0v9a6 6 0 0 0 12 0V8",
  back: "m14 6-6 6 6 6",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  check: "m5 13 4 4L19 7",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  delete: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  document: "M6 3h8l5 5v13H6zM14 3v5h5M9 13h7M9 17h5",
  down: "M12 5v14m-6-6 6 6 6-6",
  download: "M12 4v11m-4-4 4 4 4-4M5 20h14",
  edit: "m4 20 1-5L16 4l4 4L9 19zM14 6l4 4",
  forward: "m10 6 6 6-6 6",
  import: "M12 15V4M8 8l4-4 4 4M5 14v6h14v-6",
  key: "M11 13a4 4 0 1 0-5.7 5.7A4 4 0 0 0 11 13l9-9M16 8l3 3",
  memory: "M7 4h10v16l-5-4-5 4z",
  menu: "M4 7h16M4 12h16M4 17h10",
  more: "M5 11.5v1M12 11.5v1M19 11.5v1",
  regenerate: "M20 12a8 8 0 1 1-2.5-5.8L20 9M20 4v5h-5",
  restore: "M4 12a8 8 0 1 0 2.5-5.8L4 9M4 4v5h5",
  search: "M17 10.5a6.5 6.5 0 1 0-13 0 6.5 6.5 0 0 0 13 0M15.5 15.5 20 20",
  send: "M12 19V5m-6 6 6-6 6 6",
  settings: "M4 8h8M16 8h4M4 16h4M12 16h8M16 5v6M8 13v6",
  shield: "m12 3 7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6z",
  star: "m12 4 2.5 5.2 5.5.8-4 4 1 5.7-5-2.7-5 2.7L8 14l-4-4 5.5-.8z",
  stop: "M7 7h10v10H7z",
  usage: "M6 20v-7M12 20V5M18 20V9",
  user: "M16 8a4 4 0 1 0-8 0 4 4 0 0 0 8 0M5 20c1-7 13-7 14 0",
  web: "M3 12a9 9 0 1 0 18 0 9 9 0 0 0-18 0h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
