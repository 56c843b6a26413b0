/** GitHub's workflow parser is written for a bundler, and imports JSON without saying so. */
export function load(url, context, nextLoad) {
  return nextLoad(url, url.endsWith('.json') ? { ...context, importAttributes: { type: 'json' } } : context);
}
