package proxy

// Service is one of the account's three services.
type Service string

// The services.
const (
	Blob  Service = "blob"
	Queue Service = "queue"
	Table Service = "table"
)

// Operation names a kind of call, mostly as Azure's REST reference does.
type Operation string

// Operations on tables. The upserts are UpdateEntity and MergeEntity with no If-Match.
const (
	CreateTable   Operation = "CreateTable"
	DeleteTable   Operation = "DeleteTable"
	ListTables    Operation = "ListTables"
	GetEntity     Operation = "GetEntity"
	QueryEntities Operation = "QueryEntities"
	InsertEntity  Operation = "InsertEntity"
	UpdateEntity  Operation = "UpdateEntity"
	MergeEntity   Operation = "MergeEntity"
	DeleteEntity  Operation = "DeleteEntity"
	Transaction   Operation = "Transaction"
)

// Operations on queues.
const (
	CreateQueue      Operation = "CreateQueue"
	DeleteQueue      Operation = "DeleteQueue"
	ListQueues       Operation = "ListQueues"
	GetQueueMetadata Operation = "GetQueueMetadata"
	SetQueueMetadata Operation = "SetQueueMetadata"
	PutMessage       Operation = "PutMessage"
	GetMessages      Operation = "GetMessages"
	PeekMessages     Operation = "PeekMessages"
	UpdateMessage    Operation = "UpdateMessage"
	DeleteMessage    Operation = "DeleteMessage"
	ClearMessages    Operation = "ClearMessages"
)

// Operations on blobs.
const (
	CreateContainer        Operation = "CreateContainer"
	DeleteContainer        Operation = "DeleteContainer"
	ListContainers         Operation = "ListContainers"
	GetContainerProperties Operation = "GetContainerProperties"
	ListBlobs              Operation = "ListBlobs"
	GetBlob                Operation = "GetBlob"
	GetBlobProperties      Operation = "GetBlobProperties"
	SetBlobProperties      Operation = "SetBlobProperties"
	SetBlobMetadata        Operation = "SetBlobMetadata"
	PutBlob                Operation = "PutBlob"
	PutBlock               Operation = "PutBlock"
	PutBlockList           Operation = "PutBlockList"
	CopyBlob               Operation = "CopyBlob"
	DeleteBlob             Operation = "DeleteBlob"
)

// Other is any operation that has no name here. It is forwarded like the rest.
const Other Operation = "Other"
