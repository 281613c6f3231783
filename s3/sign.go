package s3

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// signForS3 adds AWS Signature Version 4 to a request that has no query and no body.
func signForS3(r *http.Request, accessKey, secretKey string) {
	const algorithm, headers, payload = "AWS4-HMAC-SHA256", "host;x-amz-date", "UNSIGNED-PAYLOAD"
	now := time.Now().UTC().Format("20060102T150405Z")
	scope := now[:8] + "/" + region + "/s3/aws4_request"
	canonical := fmt.Sprintf("%s\n%s\n\nhost:%s\nx-amz-date:%s\n\n%s\n%s", r.Method, r.URL.EscapedPath(), r.Host, now, headers, payload)
	key := []byte("AWS4" + secretKey)
	for part := range strings.SplitSeq(scope, "/") {
		key = mac(key, part)
	}
	signature := mac(key, fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, now, scope, sha256.Sum256([]byte(canonical))))
	r.Header.Set("X-Amz-Date", now)
	r.Header.Set("X-Amz-Content-Sha256", payload)
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, accessKey, scope, headers, signature))
}

// filerToken returns a JSON Web Token with no claims, which allows every request to the filer.
func filerToken(key string) string {
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode([]byte("{}"))
	return token + "." + encode(mac([]byte(key), token))
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}
