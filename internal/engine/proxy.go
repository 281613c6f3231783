package engine

import "github.com/docker/cli/cli/config"

// Proxies returns the variables, such as HTTP_PROXY and http_proxy, that the
// Docker CLI's config.json gives to containers and builds on this engine. Their
// values may hold a password.
func (e *Engine) Proxies() map[string]string {
	variables := map[string]string{}
	if e.Local() || e.Kubernetes() {
		return variables
	}
	file, err := config.Load(configDir())
	if err != nil {
		return variables // the CLI, too, goes on without a file that it cannot read
	}
	for name, value := range file.ParseProxyConfig(e.endpoint.Host, nil) {
		variables[name] = *value
	}
	return variables
}
