// Package deploy has no code, only the files that deploy Stoker and their tests.
//
// The tests behind the build tag deploy run Prometheus, Helm, Bicep, Compose
// and Buildah, and fail without them. `.ci/run install deploy` installs those
// and runs the tests.
package deploy
