import { useEffect } from "preact/hooks";
import { request } from "../api/http";
import { Icon } from "../ui/Icon";
import { useLoad } from "../ui/Loaded";

/** An uploaded image. It is fetched, since `<img>` can send no token and may not load from S3. */
export function Picture({ id, label }: { id: string; label: string }) {
  const { value: url, problem } = useLoad(async () => {
    const response = await request(`/attachments/${id}`, { headers: { accept: "image/*" } });
    return URL.createObjectURL(await response.blob());
  }, [id]);
  useEffect(() => () => URL.revokeObjectURL(url ?? ""), [url]);
  if (url) return <img class="picture" src={url} alt={label} />;
  return (
    <span class="picture" role="img" aria-label={label} title={problem?.message}>
      {problem && <Icon name="alert" />}
    </span>
  );
}
