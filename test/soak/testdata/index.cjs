// Azurite goes through a whole table for each write and each query, so the soak's
// time would grow with the square of its size. Node loads this file before Azurite,
// and it gives each table an index by its keys. Azurite's own code still decides
// every condition, filter, order and page.

const { createRequire } = require("node:module");

const azurite = createRequire(process.argv[1]);
const store = azurite("./table/persistence/LokiTableMetadataStore").default.prototype;

// Rows stands in for the methods of a Loki collection that Azurite calls for one row.
class Rows {
  partitions = new Map();

  findOne({ PartitionKey, RowKey }) {
    return this.partitions.get(PartitionKey)?.get(RowKey) ?? null;
  }

  insert(row) {
    if (!this.partitions.has(row.PartitionKey)) this.partitions.set(row.PartitionKey, new Map());
    this.partitions.get(row.PartitionKey).set(row.RowKey, row);
  }

  remove(row) {
    this.partitions.get(row.PartitionKey).delete(row.RowKey);
  }

  // candidates returns at least the rows that a filter admits.
  candidates(filter) {
    const comparisons = parse(filter);
    const inPartitions = within(comparisons, "PartitionKey");
    const inRows = within(comparisons, "RowKey");
    const found = [];
    for (const [partitionKey, rows] of this.partitions) {
      if (!inPartitions(partitionKey)) continue;
      for (const row of rows.values()) {
        if (inRows(row.RowKey)) found.push(row);
      }
    }
    return found;
  }
}

const comparison = /(\w+) (eq|ge|gt|le|lt) '((?:[^']|'')*)'(?: and |$)/gy;

// parse returns no comparisons unless the filter is only texts compared and joined by "and".
function parse(filter = "") {
  const matches = [...filter.matchAll(comparison)];
  if (matches.map((match) => match[0]).join("") !== filter) return [];
  return matches.map(([, name, operator, text]) => ({ name, operator, text: text.replaceAll("''", "'") }));
}

function within(comparisons, key) {
  const texts = (...operators) => comparisons.filter((c) => c.name === key && operators.includes(c.operator)).map((c) => c.text);
  const [from] = texts("eq", "ge", "gt");
  const [to] = texts("eq", "le", "lt");
  return (value) => (from === undefined || value >= from) && (to === undefined || value <= to);
}

const { createCollectionForTable, queryTableEntities } = store;

store.createCollectionForTable = function (table) {
  createCollectionForTable.call(this, table);
  const rows = new Rows();
  Object.assign(this.getEntityCollection(table.account, table.table), {
    rows,
    findOne: (keys) => rows.findOne(keys),
    insert: (row) => rows.insert(row),
    update: (row) => rows.insert(row),
    remove: (row) => rows.remove(row),
  });
};

store.queryTableEntities = function (context, account, table, options, ...continuation) {
  const collection = this.getEntityCollection(account, table, context);
  collection.data = collection.rows.candidates(options.filter);
  return queryTableEntities.call(this, context, account, table, options, ...continuation);
};
