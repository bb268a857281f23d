// Code generated from schema.json by "go generate ./jobs". DO NOT EDIT.

/** The data of each built-in job, by its type. */
export interface Jobs {
  /** `content.create` inserts an item under the collection's next id, such as "artwork_42". */
  "content.create": {
    tenant: string;
    type: string;
    fields: object;
    /** `prefix` starts the id. The default is the type in lower case. */
    prefix?: string | undefined;
    /** `overflow` allows fields that no column can hold, as in `content.save`. */
    overflow?: boolean | undefined;
  };
  /** `content.delete` removes an item. An older save does not bring it back. */
  "content.delete": {
    tenant: string;
    type: string;
    id: string;
    /** `ifMatch` is the ETag that the editor read, as in `content.save`. */
    ifMatch?: null | string | undefined;
  };
  /** `content.patch` sets and removes some of an item's fields, and leaves the others alone. It never creates the item, and is refused with "not_found" if there is none. */
  "content.patch": {
    tenant: string;
    type: string;
    id: string;
    /** `set` has the new values of top-level fields. A null removes its field. */
    set?: object | undefined;
    /** `unset` names the top-level fields to remove. */
    unset?: null | readonly (string)[] | undefined;
    /** `ifMatch` is the ETag that the editor read, as in `content.save`. */
    ifMatch?: null | string | undefined;
    /** `overflow` allows fields that no column can hold, as in `content.save`. */
    overflow?: boolean | undefined;
  };
  /** `content.restore` saves a version from an item's history again, as a new write. The pictures that it uses return from the trash. */
  "content.restore": {
    tenant: string;
    type: string;
    id: string;
    /** `version` is one that the item's history lists. Without it, a deleted item comes back as it last was. An empty one is invalid. */
    version?: null | string | undefined;
    /** `ifMatch` is the ETag that the editor read, as in `content.save`. */
    ifMatch?: null | string | undefined;
  };
  /** `content.save` replaces an item, unless a later job has already written it. */
  "content.save": {
    tenant: string;
    type: string;
    id: string;
    fields: object;
    /** `ifMatch` is the ETag that the editor read. A row that has changed since is left alone, and the job is refused with "conflict". "*" asks only that the item exists. An empty one is invalid. */
    ifMatch?: null | string | undefined;
    /** `ifNoneMatch`, which can only be "*", has the job refused with "exists" if the item exists. */
    ifNoneMatch?: null | string | undefined;
    /** `overflow` allows fields that no column can hold, by their length or their name. Stoker's readers find them, and code that reads the table does not. */
    overflow?: boolean | undefined;
  };
  /** `form.delete` erases a submission for good, even one that has yet to arrive. */
  "form.delete": {
    tenant: string;
    form: string;
    /** `id` is the submission's RowKey, or the id of the job that submitted it. */
    id: string;
  };
  /** `form.submit` stores one submission of a form. */
  "form.submit": {
    tenant: string;
    form: string;
    fields: object;
  };
  /** `job.cancel` keeps a waiting job from running, even if that job has not arrived yet. It is refused with too_late once the job has started. */
  "job.cancel": {
    /** `tenant` is that of the job, and is empty if the job has none. */
    tenant: string;
    /** `job` is the id of the job. */
    job: string;
  };
  /** `ledger.prune` drops bookkeeping, results, payloads and trash that are over 30 days old. */
  "ledger.prune": Record<string, never>;
  /** `media.delete` moves an unused blob to the trash. */
  "media.delete": {
    tenant: string;
    path: string;
  };
  /** `media.index` makes the index row match the blob as it is now. */
  "media.index": {
    tenant: string;
    path: string;
  };
  /** `media.reconcile` repairs the index from the container, and references from the content. */
  "media.reconcile": {
    /** `tenant`, if set, is the only one repaired. */
    tenant?: string | undefined;
    /** `recount` zeroes the counts that the application set itself. */
    recount?: boolean | undefined;
    /** `force` removes index rows without blobs even where they are a large share of a tenant. */
    force?: boolean | undefined;
    /** `dryRun` reports, and changes nothing. */
    dryRun?: boolean | undefined;
  };
  /** `media.ref` adds `delta` to the manual count of uses, once. */
  "media.ref": {
    tenant: string;
    path: string;
    delta: number;
  };
  /** `media.update` sets a picture's alt text. */
  "media.update": {
    tenant: string;
    path: string;
    altText: string;
  };
  /** `oc.abort` gives a reservation up. */
  "oc.abort": {
    name: string;
    version: string;
    token: string;
  };
  /** `oc.add` records a version that is already published. If the worker has both containers, the files must be complete. */
  "oc.add": {
    name: string;
    version: string;
    /** `publishDate` is in milliseconds or, up to 10^11, seconds. */
    publishDate: number;
    templateSize?: null | number | undefined;
  };
  /** `oc.commit` makes a reserved version visible. */
  "oc.commit": {
    name: string;
    version: string;
    token: string;
  };
  /** `oc.export` writes the two files that legacy registries read. */
  "oc.export": {
    dryRun?: boolean | undefined;
  };
  /** `oc.reclaim` commits or deletes the reservations that are past their time. */
  "oc.reclaim": {
    dryRun?: boolean | undefined;
  };
  /** `oc.reconcile` adds the complete versions in storage that have no row. */
  "oc.reconcile": {
    /** `fromDetails` takes the versions from components-details.json instead, and looks for no files. It is for files that are kept outside Azure. */
    fromDetails?: boolean | undefined;
    dryRun?: boolean | undefined;
  };
  /** `oc.reserve` claims a version for the publisher that holds `token`. */
  "oc.reserve": {
    name: string;
    version: string;
    token: string;
    /** `publishDate` is in milliseconds or, up to 10^11, seconds. */
    publishDate: number;
    templateSize?: null | number | undefined;
  };
}
