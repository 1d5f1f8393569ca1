//! Gives the Jakarta APIs back the methods that they had in Java EE, for translated `javax` apps.
//!
//! Each type that lost some is loaded with one more superinterface, whose default methods stand in for them. So calls,
//! overrides, `super` calls, reflection and JSP scriptlets all work, with no change to the app's code.

const TYPES: [&str; 9] = [
    "el/ELResolver",
    "el/MethodExpression",
    "servlet/ServletContext",
    "servlet/ServletRequest",
    "servlet/http/HttpServletRequest",
    "servlet/http/HttpServletResponse",
    "servlet/http/HttpSession",
    "servlet/jsp/JspContext",
    "servlet/jsp/JspException",
];

/// The content of the class path's file `name`, as a loader is to see it.
pub fn restore(name: &str, content: Vec<u8>) -> Vec<u8> {
    let restored = || {
        let path = name.strip_prefix("jakarta/")?.strip_suffix(".class").filter(|path| TYPES.contains(path))?;
        serval_webapp::javax::with_interface(&content, &format!("serval/shared/Former{}", path.rsplit('/').next()?))
    };
    restored().unwrap_or(content)
}
