// Keeps node_modules, which holds stray Go files, out of ./... in the main module.
module github.com/stokerhq/stoker/jobs/typescript
