import type { World } from '../world/world.ts';
import type { ApiRequest, Reply } from './route.ts';

const DEFAULT_PAGE_SIZE = 30;
const MAX_PAGE_SIZE = 100;

/** One page of `items`, with a `Link` header when there are others. `render` makes the body from the page. */
export function paged<T>(
  world: World,
  { url, query }: Pick<ApiRequest, 'url' | 'query'>,
  items: readonly T[],
  render: (page: T[]) => unknown,
): Reply {
  const size = Math.min(positive(query.get('per_page')) ?? DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE);
  const page = positive(query.get('page')) ?? 1;
  const last = Math.ceil(items.length / size);
  const link = (relation: string, target: number): string => {
    // GitHub's links name the repository by its ID.
    const path = url.pathname.replace(/^\/repos\/[^/]+\/[^/]+/, `/repositories/${world.state.repository.id}`);
    const search = new URLSearchParams(query);
    search.set('page', String(target));
    return `<${world.urls.api}${path}?${search.toString()}>; rel="${relation}"`;
  };
  const links = [
    ...(page > 1 ? [link('prev', page - 1)] : []),
    ...(page < last ? [link('next', page + 1), link('last', last)] : []),
    ...(page > 1 ? [link('first', 1)] : []),
  ];
  return {
    status: 200,
    body: render(items.slice((page - 1) * size, page * size)),
    headers: links.length > 0 ? { link: links.join(', ') } : {},
  };
}

function positive(text: string | null): number | undefined {
  const value = Number.parseInt(text ?? '', 10);
  return value > 0 ? value : undefined;
}
