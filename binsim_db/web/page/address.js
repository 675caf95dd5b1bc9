// The address holds all that a screen shows, so that every result has a link. It is kept after the "#", which a
// browser never sends, so no case description reaches a log.

/** The screen's name and its parameters. */
export function here() {
  const [screen, ...query] = location.hash.slice(1).split("?");
  return { screen, params: new URLSearchParams(query.join("?")) };
}

/** A list repeats its parameter, and what is null or empty is left out. */
export function link(screen, params = {}) {
  const pairs = Object.entries(params).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter((each) => each != null && each !== "")
      .map((each) => [name, each]),
  );
  return `#${screen}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

/** Notes a change within a screen. It neither draws the screen again nor adds a step for the Back button. */
export function remember(screen, params) {
  if (here().screen === screen) history.replaceState(null, "", link(screen, params));
}

export function go(screen, params) {
  location.hash = link(screen, params);
}
