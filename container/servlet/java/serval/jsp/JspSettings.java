package serval.jsp;

import jakarta.servlet.descriptor.JspConfigDescriptor;
import jakarta.servlet.descriptor.JspPropertyGroupDescriptor;
import jakarta.servlet.descriptor.TaglibDescriptor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.tomcat.util.descriptor.web.JspConfigDescriptorImpl;
import org.apache.tomcat.util.descriptor.web.TaglibDescriptorImpl;
import serval.bridge.Node;

/** Presents a descriptor's {@code jsp-config} through the Servlet API. */
final class JspSettings {
    private JspSettings() {}

    /** Null if the app has none. */
    static JspConfigDescriptor of(Node config) {
        List<TaglibDescriptor> libraries = new ArrayList<>();
        for (Map.Entry<String, String> library : config.table("taglibs").entrySet()) {
            libraries.add(new TaglibDescriptorImpl(library.getValue(), library.getKey()));
        }
        List<JspPropertyGroupDescriptor> groups = new ArrayList<>();
        for (Node group : config.items("property_groups")) groups.add(new Group(group, group.table("properties")));
        return libraries.isEmpty() && groups.isEmpty() ? null : new JspConfigDescriptorImpl(groups, libraries);
    }

    private record Group(Node group, Map<String, String> properties) implements JspPropertyGroupDescriptor {
        @Override
        public List<String> getUrlPatterns() {
            return List.of(group.texts("url_patterns"));
        }

        @Override
        public List<String> getIncludePreludes() {
            return List.of(group.texts("include_preludes"));
        }

        @Override
        public List<String> getIncludeCodas() {
            return List.of(group.texts("include_codas"));
        }

        @Override
        public String getElIgnored() {
            return properties.get("el-ignored");
        }

        @Override
        public String getErrorOnELNotFound() {
            return properties.get("error-on-el-not-found");
        }

        @Override
        public String getPageEncoding() {
            return properties.get("page-encoding");
        }

        @Override
        public String getScriptingInvalid() {
            return properties.get("scripting-invalid");
        }

        @Override
        public String getIsXml() {
            return properties.get("is-xml");
        }

        @Override
        public String getDeferredSyntaxAllowedAsLiteral() {
            return properties.get("deferred-syntax-allowed-as-literal");
        }

        @Override
        public String getTrimDirectiveWhitespaces() {
            return properties.get("trim-directive-whitespaces");
        }

        @Override
        public String getDefaultContentType() {
            return properties.get("default-content-type");
        }

        @Override
        public String getBuffer() {
            return properties.get("buffer");
        }

        @Override
        public String getErrorOnUndeclaredNamespace() {
            return properties.get("error-on-undeclared-namespace");
        }
    }
}
