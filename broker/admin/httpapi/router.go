package httpapi

import (
	"net/http"
	"net/url"
	"strings"
)

// route finds the handler, and sets the path's values. http.ServeMux will not
// do, since it takes the segment %2F, the default virtual host, for a final slash.
func (r *request) route(path string) (handler, error) {
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	var allowed []string
	for _, route := range routes {
		method, pattern, _ := strings.Cut(route.pattern, " ")
		if !matches(pattern, segments) {
			continue
		}
		if method != r.Method && (method != http.MethodGet || r.Method != http.MethodHead) {
			allowed = append(allowed, method)
			continue
		}
		for i, part := range strings.Split(pattern, "/") {
			if name, isValue := strings.CutPrefix(part, ":"); isValue {
				r.SetPathValue(name, unescape(segments[i]))
			}
		}
		return route.handle, nil
	}
	if allowed == nil {
		return nil, notFound("there is no such path")
	}
	r.writer.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes only "+strings.Join(allowed, ", "))
}

func matches(pattern string, segments []string) bool {
	i := 0
	for part := range strings.SplitSeq(pattern, "/") {
		if i == len(segments) || part != segments[i] && (segments[i] == "" || !strings.HasPrefix(part, ":")) {
			return false
		}
		i++
	}
	return i == len(segments)
}

func unescape(segment string) string {
	// Browsers drop the segments "." and ".." however they are escaped, so the console adds a semicolon.
	if segment == ".;" || segment == "..;" {
		return segment[:len(segment)-1]
	}
	name, _ := url.PathUnescape(segment) // it came from URL.EscapedPath
	return name
}
